---
submission_111:
  :submitters:
  - :name: Di Diaz
    :sid: '104'
    :email: di@example.edu
  - :name: Ed Eze
    :sid: '105'
    :email: ed@example.edu
  :created_at: 2027-02-02 09:00:00.000000000 Z
