version: 1
title: Homework 1
problems: {scale: 10, tally: 20}
bonus: {halve: 2}
due: 2027-02-01 23:59
timezone: Europe/Berlin
late: {per_day: 0.1, grace_minutes: 15}
extensions: {Di Diaz: 2027-02-02 23:59}
groups:
  Pair: {members: [hal, ivy], handed_in_by: ivy}
overrides:
  bob: {tally: 15, reason: Regrade request}
