-- Part of format 2: what `scate policy import` and `reset` change.

CREATE TABLE imported (
    id TEXT PRIMARY KEY,
    learner TEXT NOT NULL,      -- as store.history.shared_name gives it
    started REAL NOT NULL,
    decision TEXT NOT NULL      -- JSON: store.history.Logged
);
CREATE INDEX imported_by_learner ON imported (learner, started);

-- A forgotten turn is still in its run's report, but no policy learns from it.
ALTER TABLE turns ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;
