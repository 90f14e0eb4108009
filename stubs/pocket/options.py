"""The command line."""

import argparse
from pathlib import Path


class Options(argparse.Namespace):
    file: Path
    agent: str
    format: str
    rounds: int
    limit_s: float
    idle_s: float | None
    servers: Path | None
    port: int
    status: bool


def parse_options(words: list[str]) -> Options:
    parser = argparse.ArgumentParser(prog="pocket")
    parser.add_argument("file", type=Path, help="the loop's prompt, or the task runner's plan")
    parser.add_argument("--agent", choices=["claude", "codex", "gemini", "opencode"], default="claude")
    parser.add_argument("--format", choices=["stream-json", "json"], default="stream-json", help="of claude's output")
    parser.add_argument("--rounds", type=int, default=10, help="the most calls that the loop makes")
    parser.add_argument("--limit", dest="limit_s", type=float, default=7200, help="stop a call after so many seconds")
    parser.add_argument("--idle", dest="idle_s", type=float, help="say so when an agent is silent for so many seconds")
    parser.add_argument("--servers", type=Path, help="a JSON file with the name and command of each MCP server")
    parser.add_argument("--port", type=int, default=0, help="of the API")
    parser.add_argument("--status", action="store_true", help="only say how the latest run stands")
    return parser.parse_args(words, Options())
