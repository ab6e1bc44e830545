-- Format 2, with campaigns.sql, comparisons.sql and imported.sql.

-- JSON: delivery.final.Final, once the run has ended.
ALTER TABLE runs ADD COLUMN final TEXT;

-- For a later step of a plan: the turn in which the policy chose the plan.
ALTER TABLE turns ADD COLUMN part_of INTEGER REFERENCES turns (id);

CREATE INDEX replies_by_turn ON replies (turn);
