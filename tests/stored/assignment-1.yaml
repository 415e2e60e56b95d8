version: 1
title: Homework 1
problems: {weighted_totals: 12}
due: 2027-02-01 23:59
timezone: Europe/Berlin
late: {per_day: 0.25, grace_minutes: 5}
extensions: {Ada Lovelace: 2027-02-02 23:59}
groups:
  Pair: {members: [cy, di], handed_in_by: cy}
overrides:
  Bob Doe: {weighted_totals: 6, reason: Regrade request}
