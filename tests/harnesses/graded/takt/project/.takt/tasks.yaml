tasks:
  - name: lines
    status: pending
    workflow: small
    content: Count the lines of a text
    created_at: "2026-01-01T00:00:00.000Z"
    started_at: null
    completed_at: null
  - name: words
    status: pending
    workflow: small
    content: List the most frequent words
    created_at: "2026-01-01T00:00:00.000Z"
    started_at: null
    completed_at: null
  - name: json
    status: pending
    workflow: small
    content: Add a flag for JSON output
    created_at: "2026-01-01T00:00:00.000Z"
    started_at: null
    completed_at: null
