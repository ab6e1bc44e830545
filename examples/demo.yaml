# Short enough to watch. By default each search takes up to 10 seconds.
max_turns: 2
agents:
  pynguin:
    options:
      search_seconds: 6
