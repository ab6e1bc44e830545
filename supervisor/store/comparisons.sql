-- Part of format 2. A comparison's turns stay out of `turns`, so no policy learns from them.

CREATE TABLE comparisons (
    id TEXT PRIMARY KEY,
    started REAL NOT NULL,
    ended REAL,
    request TEXT NOT NULL,      -- a digest of what was asked, by which the same command finds it
    plan TEXT NOT NULL          -- JSON: model.comparison.ComparisonPlan
);

-- Each is written before its cell can spend anything.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    comparison TEXT NOT NULL REFERENCES comparisons (id),
    cell TEXT NOT NULL,         -- JSON: model.comparison.Cell
    started REAL NOT NULL,
    state TEXT NOT NULL,        -- running, done, failed, lost or interrupted
    spent_usd REAL NOT NULL DEFAULT 0,
    mid_turn INTEGER NOT NULL DEFAULT 0,
    failure TEXT,
    score TEXT,                 -- JSON: model.comparison.CellScore
    receipt TEXT                -- JSON: model.remote.RemoteResult
);
CREATE INDEX attempts_by_comparison ON attempts (comparison);
