"""The built-in policies, by name."""

FIXED = "fixed:"
BUILT_IN = {
    "bandit": "scate.policies.bandit:Bandit",
    "linucb": "scate.policies.linucb:LinUCB",
    "rule": "scate.policies.rule:Rule",
    "random": "scate.policies.baselines:Uniform",
    "once": "scate.policies.baselines:Once",
    f"{FIXED}<arm>": "scate.policies.baselines:Fixed",
}
