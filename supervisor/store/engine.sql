-- Format 3, after `upgrade.move_turns_into_jobs`.

-- JSON: for each arm on offer, the model.gain.Gain that it aimed at.
ALTER TABLE turns ADD COLUMN headroom TEXT;

-- JSON: model.remote.RunRows, as the attempt last sent them, for the next to go on from.
ALTER TABLE attempts ADD COLUMN checkpoint TEXT;

-- What no test of a run may rely on.
CREATE TABLE distrusted (
    run TEXT NOT NULL REFERENCES runs (id),
    why TEXT NOT NULL,          -- flaky for a test, or installed for an entry of site-packages
    name TEXT NOT NULL,
    PRIMARY KEY (run, why, name)
);

INSERT INTO distrusted
SELECT json_extract(session, '$.run'), 'flaky', value
FROM sessions, json_each(session, '$.unreliable');

INSERT OR IGNORE INTO distrusted
SELECT run, 'installed', value FROM targets, json_tree(job, '$.turns')
WHERE path LIKE '%.installed';

-- The last time that a bug's test was run on the checkout as it then stood.
CREATE TABLE bug_checks (
    repo TEXT NOT NULL,
    bug TEXT NOT NULL,
    checked REAL NOT NULL,
    is_fixed INTEGER NOT NULL,
    PRIMARY KEY (repo, bug)
);

-- A call is now in `replies` at an estimate from its start, so nothing is ever owed.
-- `campaigns.spent` is no longer kept up.
DROP TRIGGER campaigns_spent;
DROP TRIGGER seats_booked;

INSERT INTO replies (run, turn, cost_usd, cost_source, instruction, reply, transcript)
SELECT run,
    (SELECT max(id) FROM turns WHERE run = seats.run AND target = seats.target AND gain IS NULL),
    owed - booked, 'estimated', '', '{"outcome": "interrupted"}', ''
FROM seats WHERE owed - booked > 1e-9;

-- A campaign's workers, so that whoever finds one dead can end its agent.
CREATE TABLE workers (
    run TEXT NOT NULL REFERENCES campaigns (id),
    number INTEGER NOT NULL,
    tree TEXT NOT NULL,         -- adapters.process_tree.Tree.identity
    target TEXT,
    PRIMARY KEY (run, number)
);

INSERT INTO workers SELECT run, number, tree, target FROM seats;
DROP TABLE seats;
