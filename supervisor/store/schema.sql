-- Format 1. A released format never changes: add a step to MIGRATIONS in database.py.
-- Times are seconds since the epoch. Columns marked JSON hold the dataclass that is named.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    started REAL NOT NULL,
    ended REAL,
    repo TEXT NOT NULL,
    header TEXT NOT NULL,       -- JSON: model.run.RunHeader
    survey TEXT,                -- JSON: model.survey.Survey
    workspace TEXT,             -- JSON: workspace.workspace.Workspace, while the run can go on
    report TEXT                 -- JSON: model.reports.RunReport
);

CREATE TABLE targets (
    run TEXT NOT NULL REFERENCES runs (id),
    label TEXT NOT NULL,
    source TEXT NOT NULL,
    job TEXT NOT NULL,          -- JSON: model.job.Job, which holds the accepted tests
    PRIMARY KEY (run, label)
);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id),
    target TEXT NOT NULL,
    started REAL NOT NULL,
    learner TEXT NOT NULL,      -- the agent and its model
    situation TEXT NOT NULL,    -- JSON: policies.base.Situation
    weights TEXT NOT NULL,      -- JSON: each arm's probability
    arm TEXT NOT NULL,
    probability REAL NOT NULL,
    gain TEXT,                  -- JSON: model.gain.Gain; null for a stop, and until the turn is judged
    result TEXT,                -- JSON: policies.base.Result
    learnable INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX turns_by_learner ON turns (learner, learnable, id);
CREATE INDEX turns_by_run ON turns (run, target);

-- One for each time that the agent was spoken to. A turn that is tried again has several.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id),
    turn INTEGER REFERENCES turns (id),
    cost_usd REAL NOT NULL,
    cost_source TEXT NOT NULL,
    instruction TEXT NOT NULL,
    reply TEXT NOT NULL,        -- JSON: adapters.base.Reply
    transcript TEXT NOT NULL
);
CREATE INDEX replies_by_run ON replies (run, cost_source, cost_usd);

-- The latest run in each checkout that is driven from inside an agent's session.
CREATE TABLE sessions (
    repo TEXT PRIMARY KEY,
    session TEXT NOT NULL       -- JSON: model.run.StepSession
);

CREATE TABLE verdicts (
    turn INTEGER NOT NULL REFERENCES turns (id),
    what TEXT NOT NULL,
    verdict TEXT NOT NULL,      -- kept, suspected_bug or rejected
    reason TEXT NOT NULL
);
CREATE INDEX verdicts_by_turn ON verdicts (turn);
