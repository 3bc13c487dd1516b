// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// Stand-ins for the ERC-8004 registries: the signatures, numbering and reverts that clients meet.
contract Identity {
    error ERC721NonexistentToken(uint256 tokenId);

    address[] private owners; // ids start at 0
    string[] private uris;
    mapping(address => mapping(address => bool)) public isApprovedForAll;

    function register(string calldata agentURI) external returns (uint256) {
        owners.push(msg.sender);
        uris.push(agentURI);
        return owners.length - 1;
    }

    function ownerOf(uint256 id) public view returns (address) {
        if (id >= owners.length) revert ERC721NonexistentToken(id);
        return owners[id];
    }

    function tokenURI(uint256 id) external view returns (string memory) {
        ownerOf(id);
        return uris[id];
    }

    function setApprovalForAll(address operator, bool approved) external {
        isApprovedForAll[msg.sender][operator] = approved;
    }

    function isAuthorizedOrOwner(address who, uint256 id) external view returns (bool) {
        return ownerOf(id) == who || isApprovedForAll[ownerOf(id)][who];
    }
}

contract Reputation {
    struct Entry {
        int128 value;
        uint8 decimals;
        bool revoked;
        string tag1;
        string tag2;
    }

    Identity public immutable getIdentityRegistry;
    mapping(uint256 => address[]) private raters;
    mapping(uint256 => mapping(address => Entry[])) private entries; // indexes start at 1

    constructor(Identity identity) {
        getIdentityRegistry = identity;
    }

    function giveFeedback(
        uint256 id,
        int128 value,
        uint8 decimals,
        string memory tag1,
        string memory tag2,
        string memory,
        string memory,
        bytes32
    ) external {
        require(decimals <= 18, "too many decimals");
        require(value >= -1e38 && value <= 1e38, "value too large");
        require(!getIdentityRegistry.isAuthorizedOrOwner(msg.sender, id), "Self-feedback not allowed");
        if (entries[id][msg.sender].length == 0) raters[id].push(msg.sender);
        entries[id][msg.sender].push(Entry(value, decimals, false, tag1, tag2));
    }

    function revokeFeedback(uint256 id, uint64 index) external {
        entries[id][msg.sender][index - 1].revoked = true;
    }

    function getClients(uint256 id) external view returns (address[] memory) {
        return raters[id];
    }

    struct Columns {
        address[] clients;
        uint64[] indexes;
        int128[] values;
        uint8[] decimals;
        string[] tag1s;
        string[] tag2s;
        bool[] revoked;
    }

    /// The tag filters are left out. No clients means all of them.
    function readAllFeedback(uint256 id, address[] memory clients, string memory, string memory, bool withRevoked)
        external
        view
        returns (address[] memory, uint64[] memory, int128[] memory, uint8[] memory, string[] memory, string[] memory, bool[] memory)
    {
        if (clients.length == 0) clients = raters[id];
        Columns memory out;
        uint256 n = fill(id, clients, withRevoked, out);
        out = Columns(
            new address[](n), new uint64[](n), new int128[](n), new uint8[](n), new string[](n), new string[](n), new bool[](n)
        );
        fill(id, clients, withRevoked, out);
        // A struct's encoding is an offset and then its fields, as seven results would be.
        bytes memory encoded = abi.encode(out);
        assembly {
            return(add(encoded, 64), sub(mload(encoded), 32))
        }
    }

    function fill(uint256 id, address[] memory clients, bool withRevoked, Columns memory out) private view returns (uint256 n) {
        for (uint256 c; c < clients.length; c++) {
            Entry[] storage given = entries[id][clients[c]];
            for (uint64 i; i < given.length; i++) {
                if (given[i].revoked && !withRevoked) continue;
                if (n < out.clients.length) {
                    out.clients[n] = clients[c];
                    out.indexes[n] = i + 1;
                    out.values[n] = given[i].value;
                    out.decimals[n] = given[i].decimals;
                    out.tag1s[n] = given[i].tag1;
                    out.tag2s[n] = given[i].tag2;
                    out.revoked[n] = given[i].revoked;
                }
                n++;
            }
        }
    }
}
