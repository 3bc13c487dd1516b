// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// The views by which an ERC-4337 wallet is told from other contracts.
contract Wallet {
    address public entryPoint = 0x5FF137D4b0FDCD49DcA30c7CF57E578a026d2789;
    uint256 public ownerCount = 2;
}

contract Safe {
    uint256 public getThreshold = 2;

    function getOwners() external pure returns (address[] memory) {
        return new address[](3);
    }
}

/// The operator approvals that ERC-721 and ERC-1155 share.
contract Collection {
    event ApprovalForAll(address indexed owner, address indexed operator, bool approved);

    mapping(address => mapping(address => bool)) public isApprovedForAll;

    function setApprovalForAll(address operator, bool approved) external {
        isApprovedForAll[msg.sender][operator] = approved;
        emit ApprovalForAll(msg.sender, operator, approved);
    }
}
