import contextlib
import socket

from canary.runner.processes.isolation import claim_port


def test_cases_that_share_loopback_never_get_the_same_port():
    """Among 200 ports that the kernel merely found free, two are the same more often than not."""
    for _ in range(10):
        with contextlib.ExitStack() as stack:
            claims = [claim_port() for _ in range(200)]
            for _, claim in claims:
                stack.enter_context(claim)
            assert len({port for port, _ in claims}) == len(claims)


def test_a_claim_leaves_the_tcp_port_to_the_harness():
    port, claim = claim_port()
    with claim, socket.socket() as harness:
        harness.bind(("127.0.0.1", port))
        assert harness.getsockname()[1] == port
