"""Kill a real worker at each step of a transfer, and check that each transfer lands once.

Run `uv run python scripts/transfer_faults.py`. It uses the tests' Postgres, XMTP node, chain and
stand-in for Privy. Arguments go to pytest.
"""

import sys

import pytest


async def test_a_kill_at_every_step(treasury):
    from tests.support.traps import STEPS

    await treasury.open()
    for step in STEPS:
        await treasury.send(kill_at=step)
        print(f"killed {step}: paid once, announced once")
    assert len(set(treasury.rpc.sent())) == len(STEPS)


async def test_a_kill_while_a_stuck_fee_is_raised(treasury):
    from tests.support.worker import until

    chain, signatures = treasury.chain, "select count(*) from vaultline.transfer_signatures"
    await treasury.open(TRANSFER_BUMP_SECONDS="2")
    chain.rpc("evm_setAutomine", False)
    await treasury.confirm()
    await until(treasury.rpc.sent)
    async with treasury.traps.at("storing the signature") as reached:
        await reached()
        treasury.worker.kill()
    chain.rpc("anvil_dropAllTransactions")
    chain.rpc("anvil_setNextBlockBaseFeePerGas", hex(50 * 10**9))
    chain.rpc("evm_mine")
    treasury.worker.start()
    await until(lambda: chain.rpc("txpool_status")["pending"] == "0x1")
    chain.rpc("evm_mine")
    await treasury.ends_once()
    count = await treasury.db.value(signatures)
    assert count > 1
    print(f"killed raising a stuck fee: {count} signatures, paid once")


async def test_a_paused_worker_that_wakes_without_its_lease(treasury):
    await treasury.open()
    await treasury.send_past_a_paused_worker()
    print("paused while signing: paid once")


if __name__ == "__main__":
    sys.exit(
        pytest.main(
            [__file__, "-p", "tests.conftest", "-qrP", "--show-capture=stdout", *sys.argv[1:]]
        )
    )
