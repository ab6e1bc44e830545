-- Part of format 2. A campaign is also a row of `runs`, once it has made its survey.

CREATE TABLE campaigns (
    id TEXT PRIMARY KEY,
    repo TEXT NOT NULL,         -- the top of the checkout
    started REAL NOT NULL,
    charter TEXT NOT NULL,      -- JSON: model.campaign.CampaignSpec
    wish TEXT NOT NULL,         -- run, pause or stop, as another shell last asked
    progress TEXT NOT NULL,     -- JSON: model.campaign.CampaignProgress
    spent REAL NOT NULL DEFAULT 0
);

CREATE TABLE agenda (
    run TEXT NOT NULL REFERENCES campaigns (id),
    label TEXT NOT NULL,
    entry TEXT NOT NULL,        -- JSON: model.campaign.QueuedTarget
    PRIMARY KEY (run, label)
);

-- One for each worker, so that whoever finds it dead can end its agent and pay its bill.
CREATE TABLE seats (
    run TEXT NOT NULL REFERENCES campaigns (id),
    number INTEGER NOT NULL,
    tree TEXT NOT NULL,         -- adapters.process_tree.Tree.identity
    target TEXT,
    owed REAL NOT NULL DEFAULT 0,   -- for the turn in hand, with an estimate for an open call
    booked REAL NOT NULL DEFAULT 0, -- how much of that is in `replies`
    PRIMARY KEY (run, number)
);

-- What campaigns have delivered, for later ones to skip.
CREATE TABLE finished (
    repo TEXT NOT NULL,         -- the project's root
    label TEXT NOT NULL,
    digest TEXT NOT NULL,
    run TEXT NOT NULL,
    turn_limit INTEGER,         -- if that is what stopped it
    PRIMARY KEY (repo, label)
);

-- Running totals, so that no turn has to add up the ones before it.
CREATE TRIGGER campaigns_spent AFTER INSERT ON replies BEGIN
    UPDATE campaigns SET spent = spent + NEW.cost_usd WHERE id = NEW.run; END;

CREATE TRIGGER seats_booked AFTER INSERT ON replies BEGIN
    UPDATE seats SET booked = booked + NEW.cost_usd
    WHERE run = NEW.run AND target = (SELECT target FROM turns WHERE id = NEW.turn); END;
