arms: [examples, target_branch]
policy: each_once
agent: copyist
