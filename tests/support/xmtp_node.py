"""The devnet's XMTP node. `XmtpNode` lists the fault controls."""

import pytest


def _node(directory):
    from orchestrator.devnet.xmtp_node import XmtpNode

    return XmtpNode(directory)


@pytest.fixture(scope="session")
def xmtp_node(tmp_path_factory):
    """The shared node, at `.url`. For smart wallets, call `.use_chain(chain.url)` first."""
    with _node(tmp_path_factory.mktemp("xmtp-node")) as node:
        yield node


@pytest.fixture
def own_xmtp_node(tmp_path_factory):
    """A node that the test may stop, restart and give faults."""
    with _node(tmp_path_factory.mktemp("xmtp-node")) as node:
        yield node
