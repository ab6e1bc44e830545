-- Format 2, with campaigns.sql, comparisons.sql and imported.sql.

-- JSON: model.work.FinalTests, once the run has ended.
ALTER TABLE runs ADD COLUMN final TEXT;

-- For a later step of a plan: the turn in which the policy chose the plan.
ALTER TABLE turns ADD COLUMN part_of INTEGER REFERENCES turns (id);

-- 1 for a side question, such as one of the planner's.
ALTER TABLE replies ADD COLUMN side INTEGER NOT NULL DEFAULT 0;

CREATE INDEX replies_by_turn ON replies (turn);
