import time

import pytest

from bridge import VaultlineError
from orchestrator.devnet import toolchain
from orchestrator.devnet.chain import Chain
from orchestrator.devnet.rpc import rpc

QUOTER = "@uniswap/v3-periphery/artifacts/contracts/lens/QuoterV2.sol/QuoterV2.json"
ROUTER = "@uniswap/swap-router-contracts/artifacts/contracts/SwapRouter02.sol/SwapRouter02.json"


def path(chain, *hops):
    """A Uniswap path of symbols and fees."""
    return b"".join(
        hop.to_bytes(3) if isinstance(hop, int) else bytes.fromhex(chain.token(hop).address[2:])
        for hop in hops
    )


def quote(chain, units, *hops):
    quoter = chain.at(chain.book["contracts"]["uniswap_v3_quoter"], chain.artifact(QUOTER).abi)
    return quoter.functions.quoteExactInput(path(chain, *hops), units).call()[0]


def test_the_book_lists_live_contracts_on_a_chain_that_keeps_time(chain):
    assert chain.w3.eth.chain_id == chain.book["chain_id"] == 31337
    assert all(chain.w3.eth.get_code(address) for address in chain.book["contracts"].values())
    decimals = {symbol: token["decimals"] for symbol, token in chain.book["tokens"].items()}
    assert decimals == {"USDC": 6, "WETH": 18, "WBTC": 8}
    assert chain.w3.eth.get_block("latest").timestamp == pytest.approx(time.time(), abs=60)


def test_the_best_fee_tier_depends_on_the_size(chain):
    small, large = (
        [quote(chain, eth * 10**18, "WETH", fee, "USDC") for fee in (500, 3000)] for eth in (1, 100)
    )
    assert 2_490e6 < small[1] < small[0] < 2_500e6
    assert large[1] > large[0]


def test_a_two_hop_swap_pays_what_was_quoted(chain):
    user, hops = chain.account(), ("WBTC", 3000, "WETH", 500, "USDC")
    router = chain.at(chain.book["contracts"]["uniswap_v3_router"], chain.artifact(ROUTER).abi)
    quoted = quote(chain, 10**6, *hops)
    chain.mint("WBTC", user, 10**6)
    chain.send(chain.token("WBTC").functions.approve(router.address, 10**6), user)
    chain.send(router.functions.exactInput((path(chain, *hops), user.address, 10**6, 0)), user)
    assert chain.balance("USDC", user) == quoted > 990e6


def test_viem_reads_the_vault_weth_and_a_name_through_multicall(chain):
    user = chain.account()
    chain.deposit(user, 5_000_000)
    chain.mint("WETH", user, 7)
    chain.set_name("ann.eth", user)
    script = """
        import { createPublicClient, erc20Abi, http, namehash, parseAbi } from "viem";
        const [url, multicallAddress, registry, user, ...tokens] = process.argv.slice(2);
        const client = createPublicClient({ transport: http(url) });
        const read = { abi: erc20Abi, functionName: "balanceOf", args: [user] };
        const contracts = tokens.map((address) => ({ ...read, address }));
        const results = await client.multicall({ contracts, multicallAddress });
        const balances = results.map(({ result }) => result);
        const getter = (name) => `function ${name}(bytes32) view returns (address)`;
        const abi = parseAbi(["resolver", "addr"].map(getter));
        const ask = (address, functionName) =>
          client.readContract({ address, abi, functionName, args: [namehash("ann.eth")] });
        console.log(balances.join(" "), await ask(await ask(registry, "resolver"), "addr"));
    """
    known = chain.book["contracts"]
    arguments = [known["multicall3"], known["ens_registry"], user.address, chain.vault.address]
    printed = chain.run_node(script, chain.url, *arguments, known["weth"])
    assert printed.split() == ["5000000", "7", user.address]


def test_state_survives_a_restart_and_a_torn_save(tmp_path):
    address = "0x" + "11" * 20
    with Chain(tmp_path) as chain:
        rpc(chain.url, "anvil_setBalance", address, "0x7")
        chain.restart()
        assert rpc(chain.url, "eth_getBalance", address, "latest") == "0x7"
    chain.state.write_text(chain.state.read_text()[:1000])
    with chain:
        assert rpc(chain.url, "eth_getBalance", address, "latest") == "0x7"


def test_a_changed_import_is_compiled_again_and_an_error_is_shown(tmp_path):
    (tmp_path / "src").mkdir()
    source, imported = tmp_path / "src" / "A.sol", tmp_path / "B.sol"
    source.write_text('import "../B.sol"; contract A is B {}')
    imported.write_text("contract B { function f() external {} }")
    assert toolchain.compiled(source, "A").abi[0]["name"] == "f"
    imported.write_text("contract B { oops }")
    with pytest.raises(VaultlineError, match=r"(?s)does not compile.*oops"):
        toolchain.compiled(source, "A")
