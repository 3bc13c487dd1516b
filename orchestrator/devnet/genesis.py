"""The contracts that a new devnet chain starts with."""

import math
import re
from typing import Any

from eth_utils.crypto import keccak

from orchestrator.devnet import toolchain
from orchestrator.devnet.faucet import CONTRACTS, DEPLOYER, Faucet

ENS_REGISTRY = "@ensdomains/ens/build/contracts/ENSRegistry.json"
ENS_RESOLVER = "@ensdomains/resolver/build/contracts/PublicResolver.json"
WETH = "@uniswap/v4-periphery/foundry-out/WETH.sol/WETH.default.json"
_FACTORY = "@uniswap/v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json"
_PERIPHERY = "@uniswap/v3-periphery/artifacts/contracts"
_POSITIONS = f"{_PERIPHERY}/NonfungiblePositionManager.sol/NonfungiblePositionManager.json"
_QUOTER = f"{_PERIPHERY}/lens/QuoterV2.sol/QuoterV2.json"
_ROUTER = "@uniswap/swap-router-contracts/artifacts/contracts/SwapRouter02.sol/SwapRouter02.json"

# These two have the same address on every chain.
_MULTICALL3 = "0xcA11bde05977b3631167028862bE2a173976CA11"
_PERMIT2 = "0x000000000022D473030F116dDEE9F6B43aC78BA3"

_ZERO = "0x" + "00" * 20
_ETHER = 10**18


def deploy(chain: Faucet) -> dict[str, Any]:
    """Deploy everything, and return the address book."""
    usdc = chain.deploy(CONTRACTS / "Token.sol", "Token", "USD Coin", "USDC", 6)
    wbtc = chain.deploy(CONTRACTS / "Token.sol", "Token", "Wrapped BTC", "WBTC", 8)
    weth = chain.deploy_artifact(WETH)
    vault = chain.deploy(CONTRACTS / "Vault.sol", "Vault", usdc.address, "Demo Vault", "vUSDC")

    factory = chain.deploy_artifact(_FACTORY)
    positions = chain.deploy_artifact(_POSITIONS, factory.address, weth.address, _ZERO)
    quoter = chain.deploy_artifact(_QUOTER, factory.address, weth.address)
    router = chain.deploy_artifact(_ROUTER, _ZERO, factory.address, positions.address, weth.address)
    chain.set_balance(DEPLOYER, 10**9 * _ETHER)
    # The cheap pool is the shallow one, so the best fee tier depends on the size of the trade.
    _add_pool(chain, positions, 500, weth, 1_000 * _ETHER, usdc, 2_500_000 * 10**6)
    _add_pool(chain, positions, 3000, weth, 10_000 * _ETHER, usdc, 25_000_000 * 10**6)
    _add_pool(chain, positions, 3000, weth, 4_000 * _ETHER, wbtc, 100 * 10**8)

    _place_singletons(chain)
    return {
        "chain_id": chain.w3.eth.chain_id,
        "name": "Devnet",
        "tokens": {
            token.functions.symbol().call(): {
                "address": token.address,
                "decimals": token.functions.decimals().call(),
            }
            for token in (usdc, weth, wbtc)
        },
        "contracts": {
            "multicall3": _MULTICALL3,
            "weth": weth.address,
            "uniswap_v3_factory": factory.address,
            "uniswap_v3_quoter": quoter.address,
            "uniswap_v3_router": router.address,
            "uniswap_v3_positions": positions.address,
            "permit2": _PERMIT2,
            "ens_registry": _deploy_ens(chain).address,
        },
        "default_vault": vault.address,
    }


def _add_pool(
    chain: Faucet, positions: Any, fee: int, weth: Any, wei: int, token: Any, units: int
) -> None:
    """A pool with these amounts over the whole price range."""
    chain.send(weth.functions.deposit(), value=wei)
    chain.send(token.functions.mint(DEPLOYER, units))
    chain.send(weth.functions.approve(positions.address, wei))
    chain.send(token.functions.approve(positions.address, units))
    sides = sorted([(weth.address, wei), (token.address, units)], key=lambda s: int(s[0], 16))
    (token0, amount0), (token1, amount1) = sides
    price = math.isqrt((amount1 << 192) // amount0)
    chain.send(positions.functions.createAndInitializePoolIfNecessary(token0, token1, fee, price))
    edge = 887220  # the last tick that both tiers' spacings divide
    position = (token0, token1, fee, -edge, edge, amount0, amount1, 0, 0, DEPLOYER, 2**64)
    chain.send(positions.functions.mint(position))


def _place_singletons(chain: Faucet) -> None:
    def code(path: str, pattern: str) -> str:
        return "0x" + str(re.findall(pattern, (toolchain.packages() / path).read_text())[0])

    creation = code("viem/constants/contracts.ts", r"multicall3Bytecode\s*=\s*'0x(\w+)'")
    chain.rpc("anvil_setCode", _MULTICALL3, chain.rpc("eth_call", {"data": creation}, "latest"))
    permit2 = "@uniswap/v4-periphery/lib/permit2/test/utils/DeployPermit2.sol"
    chain.rpc("anvil_setCode", _PERMIT2, code(permit2, r'hex"(\w+)"'))


def _deploy_ens(chain: Faucet) -> Any:
    registry = chain.deploy_artifact(ENS_REGISTRY)
    resolver = chain.deploy_artifact(ENS_RESOLVER, registry.address)
    node = claim_name(chain, registry, "resolver.eth", resolver)  # where ENS lists it too
    chain.send(resolver.functions.setAddr(node, resolver.address))
    return registry


def claim_name(chain: Faucet, registry: Any, name: str, resolver: Any) -> bytes:
    """Give a normalized name to the deployer, who owns the root, and return its node."""
    node = bytes(32)
    for label in reversed(name.split(".")):
        chain.send(registry.functions.setSubnodeOwner(node, keccak(text=label), DEPLOYER))
        node = keccak(node + keccak(text=label))
    chain.send(registry.functions.setResolver(node, resolver.address))
    return node
