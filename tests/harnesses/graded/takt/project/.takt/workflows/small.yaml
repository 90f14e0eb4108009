name: small
max_steps: 6
initial_step: implement
steps:
  - name: implement
    persona: coder
    edit: true
    instruction: Do the work that was asked for.
    rules:
      - { condition: The work is done, next: review }
      - { condition: The work cannot be done, next: ABORT }
  - name: review
    persona: supervisor
    edit: false
    instruction: Look over the changes.
    rules:
      - { condition: The changes are good, next: COMPLETE }
      - { condition: The changes need more work, next: implement }
