// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {ERC20, ERC4626, IERC20} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";

/// Like USDT: it returns no bool, and changes an approval only from zero. Its symbol is bytes32.
contract NoBoolToken {
    event Transfer(address indexed from, address indexed to, uint256 value);
    event Approval(address indexed owner, address indexed spender, uint256 value);

    bytes32 public constant symbol = "OLD";
    uint8 public constant decimals = 6;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    function mint(address to, uint256 value) external {
        totalSupply += value;
        balanceOf[to] += value;
    }

    function approve(address spender, uint256 value) external {
        require(value == 0 || allowance[msg.sender][spender] == 0);
        allowance[msg.sender][spender] = value;
        emit Approval(msg.sender, spender, value);
    }

    function transfer(address to, uint256 value) external {
        _move(msg.sender, to, value);
    }

    function transferFrom(address from, address to, uint256 value) external {
        allowance[from][msg.sender] -= value;
        _move(from, to, value);
    }

    function _move(address from, address to, uint256 value) private {
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit Transfer(from, to, value);
    }
}

/// Burns a share of each transfer, and can be told to refuse them in either of two ways.
contract FeeToken is ERC20("Fee", "FEE") {
    uint256 public bps;
    string public refusal;
    bool public silent;

    function mint(address to, uint256 value) external { _mint(to, value); }
    function setFee(uint256 bps_) external { bps = bps_; }
    function refuse(string calldata words) external { refusal = words; }
    function returnFalse() external { silent = true; }

    function transfer(address to, uint256 value) public override returns (bool) {
        return !silent && super.transfer(to, value);
    }

    function _update(address from, address to, uint256 value) internal override {
        require(bytes(refusal).length == 0, refusal);
        uint256 fee = from == address(0) ? 0 : value * bps / 10000;
        if (fee > 0) super._update(from, address(0), fee);
        super._update(from, to, value - fee);
    }
}

/// A vault with limits, whose shares have three more decimals than its asset.
contract LimitedVault is ERC4626 {
    uint256 public depositLimit = type(uint256).max;
    uint256 public liquid = type(uint256).max;

    constructor(IERC20 asset_) ERC4626(asset_) ERC20("Limited", "LIM") {}

    function setLimits(uint256 depositLimit_, uint256 liquid_) external {
        (depositLimit, liquid) = (depositLimit_, liquid_);
    }

    function maxDeposit(address) public view override returns (uint256) { return depositLimit; }

    function maxRedeem(address owner) public view override returns (uint256) {
        return convertToAssets(balanceOf(owner)) > liquid ? convertToShares(liquid) : balanceOf(owner);
    }

    function _decimalsOffset() internal pure override returns (uint8) { return 3; }
}

/// Like an ERC-4337 entry point: its transaction succeeds even when the wallet's call does not.
contract Bundler {
    event UserOperationEvent(
        bytes32 indexed hash, address indexed sender, address indexed paymaster,
        uint256 nonce, bool success, uint256 cost, uint256 gas
    );

    function handle(address sender, bytes calldata data) external {
        (bool success,) = sender.call(data);
        emit UserOperationEvent(keccak256(data), sender, address(0), 0, success, 0, 0);
    }
}

/// A wallet that accepts any call and does nothing.
contract IdleWallet {
    fallback() external payable {}
}

/// An ENSIP-10 resolver for all the names under its own. With no address, it points off chain.
contract WildcardResolver {
    error OffchainLookup(address sender, string[] urls, bytes data, bytes4 callback, bytes extra);
    address private immutable target;

    constructor(address target_) { target = target_; }

    function resolve(bytes calldata, bytes calldata data) external view returns (bytes memory) {
        if (target == address(0)) revert OffchainLookup(address(this), new string[](0), "", 0, "");
        require(bytes4(data) == 0x3b3b57de);
        return abi.encode(target);
    }
}

/// The reading side of ENSIP-19's reverse registrar. Every address claims the same name.
contract ReverseRegistrar {
    function nameForAddr(address) external pure returns (string memory) { return "carol.eth"; }
}
