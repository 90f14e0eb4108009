"""`canary mcp` through the SDK's real client, for tests that are not async."""

import contextlib
import json

import psutil
import requests
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.common import BIN, DEADLINE_S


class Session:
    def __init__(self, portal, client, cwd):
        self.portal, self.client, self._cwd = portal, client, cwd

    def raw(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert json.loads(result.content[0].text) == result.structured_content
        assert len(result.content[0].text.encode()) < 41_000
        return result.structured_content, result.is_error

    def __call__(self, tool, **arguments):
        reply, failed = self.raw(tool, **arguments)
        assert not failed, reply
        return reply

    def error(self, tool, **arguments):
        reply, failed = self.raw(tool, **arguments)
        assert failed, reply
        return reply

    def logs(self, execution, **filters):
        return self("execution_get_logs", executionId=execution, **filters)["logs"]

    def post(self, body, **options):
        with requests.Session() as session:
            session.trust_env = False
            given = {"data": body} if isinstance(body, bytes) else {"json": body}
            return session.post(self("probe_server_start")["ingestUrl"], timeout=DEADLINE_S, **given, **options)

    @property
    def process(self):
        children = psutil.Process().children()
        return next(c for c in children if c.cmdline()[-1:] == ["mcp"] and c.cwd() == str(self._cwd))


@contextlib.contextmanager
def connect(cwd, **env):
    server = StdioServerParameters(command=str(BIN / "canary"), args=["mcp"], cwd=cwd, env=env)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Session(portal, client, cwd)
