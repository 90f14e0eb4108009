"""Calls that the real CLIs refuse, and some that they take. `tox -e real-cli` holds both lists to the real ones."""

import shlex

# Each with its exit code and a part of what stderr gets. The folder has `bad.json` and `mcp.json`.
REFUSED = [
    (shlex.split(line), code, said)
    for line, code, said in [
        ("claude -p '- [ ] go'", 1, "unknown option '- [ ] go'"),
        ("claude -p '---\nname: x\n---\ngo'", 1, "unknown option '---"),
        ("claude -p go --permission-mode yolo", 1, "argument 'yolo' is invalid"),
        ("claude -p go --output-format xml", 1, "argument 'xml' is invalid"),
        ("claude -p go --max-turns many", 1, "argument 'many' is invalid"),
        ("claude -p go --model", 1, "argument missing"),
        ("claude -p go --resume", 1, "--resume requires a valid session ID"),
        ("claude -p go --session-id abc", 1, "Must be a valid UUID"),
        ("claude -p go --input-format stream-json", 1, "requires output-format=stream-json"),
        ("claude -p go --include-partial-messages", 1, "--include-partial-messages requires"),
        ("claude -p go --mcp-config none.json", 1, "MCP config file not found"),
        ("claude -p go --mcp-config bad.json", 1, "MCP config is not a valid JSON"),
        ("claude -p go --settings none.json", 1, "Settings file not found"),
        ("claude -p go --system-prompt-file none.md", 1, "System prompt file not found"),
        ("claude -p go --append-system-prompt-file none.md", 1, "Append system prompt file not found"),
        ("claude -p go --json-schema mcp.json", 1, "--json-schema is not valid JSON"),
        ("""claude -p go --json-schema '{"type": "word"}'""", 1, "is not a valid JSON Schema"),
        ("codex exec '- [ ] go'", 2, "unexpected argument '- '"),
        ("codex exec -a never go", 2, "unexpected argument '-a'"),
        ("codex exec --search go", 2, "unexpected argument '--search'"),
        ("codex exec go on", 2, "unexpected argument 'on'"),
        ("codex exec resume --last -s read-only go", 2, "unexpected argument '-s'"),
        ("codex exec -s open go", 2, "invalid value 'open'"),
        ("codex exec go -m", 2, "a value is required"),
        ("codex exec -C nowhere go", 1, "No such file or directory"),
        ("codex exec --output-schema none.json go", 1, "Failed to read output schema file"),
        ("codex exec --output-schema bad.json go", 1, "is not valid JSON"),
    ]
]

# The prompt of each is `go`, or `- go`.
TAKEN = [
    shlex.split(line)
    for line in [
        "claude -p --name t1 --debug-file d.log go",
        "claude -p --system-prompt '- be brief' --permission-mode default go",
        "claude -p -- '- go'",
        "claude -pc go",
        "codex -a never exec go",
        "codex exec --enable apps -mgpt-5 go",
        "codex exec -- '- go'",
    ]
]
