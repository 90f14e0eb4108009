"""Faults in talking to a long-lived agent, or to one of the other agents."""

from pocket.agents.acp import Acp
from pocket.agents.app_server import AppServer
from pocket.agents.rpc import PROMPT, RpcCall
from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.loop import MARKER
from pocket.reply import Frame


class CompletedMeansSuccess(AppServer):
    """Takes every `turn/completed` for a success."""

    def on_turn_over(self, turn: Frame) -> None:
        super().on_turn_over(turn)
        self.reply.succeeded = True


class WaitsForExit(RpcCall):
    """Expects an agent that has failed to exit, as a CLI would."""

    def on_error(self, text: str) -> None:
        self.show(text)


class Exit0IsSuccess(Harness):
    """Takes an agent that exits 0 to have succeeded."""

    def judge(self, call: Call) -> Failure | None:
        return None if call.process.returncode == 0 else super().judge(call)


class MarkerInOneChunk(Acp):
    """Seeks the marker in each chunk by itself."""

    def on_chunk(self, text: str) -> None:
        self.reply.text = ""
        super().on_chunk(text)


class HearsReplayedMarker(Acp):
    """Takes a marker that `session/load` plays again for a new one."""

    marker_heard = ""

    def on_notification(self, method: str, params: Frame) -> None:
        is_replayed_text = not self.is_prompted and "agent_message_chunk" in str(params)
        if is_replayed_text and MARKER in str(params):
            self.marker_heard = f"\n{MARKER}"
        super().on_notification(method, params)

    def end(self, succeeded: bool, text: str) -> None:
        super().end(succeeded, text + self.marker_heard)


class NeverAnswers(RpcCall):
    """Passes over the agent's requests."""

    def on_request(self, message: Frame) -> None:
        pass


class GoesByIdAlone(RpcCall):
    """Takes any message with the id of its prompt for the reply to that."""

    def on_message(self, message: Frame) -> None:
        if message.get("id") == PROMPT and "method" in message:
            self.end(True, self.reply.text)
        else:
            super().on_message(message)


class CountsUsageAgain(AppServer):
    """Adds up every report of usage, also the one that a resume repeats."""

    def on_usage(self, turn: str | None, last: Frame) -> None:
        super().on_usage(self.turn, last)
