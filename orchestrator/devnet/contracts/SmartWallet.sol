// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";

/// Stands in for a Coinbase Smart Wallet: its owner slots, direct calls and ERC-1271 signatures.
/// An owner is an ABI-encoded address or a 64-byte passkey. A passkey cannot sign here.
contract SmartWallet is EIP712("Coinbase Smart Wallet", "1") {
    struct Call { address target; uint256 value; bytes data; }
    struct Wrapped { uint256 ownerIndex; bytes signatureData; }

    mapping(uint256 => bytes) public ownerAtIndex;
    mapping(bytes => bool) public isOwnerBytes;
    uint256 public nextOwnerIndex;
    uint256 public ownerCount;

    modifier onlyOwner() {
        require(msg.sender == address(this) || isOwnerAddress(msg.sender), "not an owner");
        _;
    }

    constructor(bytes[] memory owners) payable {
        for (uint256 i; i < owners.length; i++) _add(owners[i]);
    }

    receive() external payable {}

    function isOwnerAddress(address account) public view returns (bool) {
        return isOwnerBytes[abi.encode(account)];
    }

    function addOwnerAddress(address owner) external onlyOwner {
        _add(abi.encode(owner));
    }

    function removeOwnerAtIndex(uint256 index, bytes calldata owner) external onlyOwner {
        require(isOwnerBytes[owner] && keccak256(ownerAtIndex[index]) == keccak256(owner), "wrong owner");
        require(--ownerCount > 0, "last owner");
        delete isOwnerBytes[owner];
        delete ownerAtIndex[index];
    }

    function execute(address target, uint256 value, bytes calldata data) public payable onlyOwner {
        (bool done, bytes memory result) = target.call{value: value}(data);
        Address.verifyCallResult(done, result);
    }

    function executeBatch(Call[] calldata calls) external payable onlyOwner {
        for (uint256 i; i < calls.length; i++) execute(calls[i].target, calls[i].value, calls[i].data);
    }

    function replaySafeHash(bytes32 hash) public view returns (bytes32) {
        return _hashTypedDataV4(keccak256(abi.encode(keccak256("CoinbaseSmartWalletMessage(bytes32 hash)"), hash)));
    }

    function isValidSignature(bytes32 hash, bytes calldata signature) external view returns (bytes4) {
        Wrapped memory wrapped = abi.decode(signature, (Wrapped));
        bytes memory owner = ownerAtIndex[wrapped.ownerIndex];
        require(owner.length == 32, "no address in that slot");
        (address signer,,) = ECDSA.tryRecover(replaySafeHash(hash), wrapped.signatureData);
        bool valid = signer != address(0) && signer == abi.decode(owner, (address));
        return valid ? this.isValidSignature.selector : bytes4(0xffffffff);
    }

    function _add(bytes memory owner) private {
        require((owner.length == 32 || owner.length == 64) && !isOwnerBytes[owner], "bad owner");
        isOwnerBytes[owner] = true;
        ownerAtIndex[nextOwnerIndex++] = owner;
        ownerCount++;
    }
}
