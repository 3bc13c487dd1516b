// Compile the Solidity file named by the first argument, and print solc's standard JSON output
// with `local`, the files read that are not a package's.
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import solc from "solc";

const file = process.argv[2];
const local = [file];

// Names are relative to the file's directory, so the bytecode does not depend on where it is.
const root = path.dirname(file);
const deep = "_/_/_/_/_/_"; // room for imports that start with ../
function read(name) {
  const packaged = path.join("node_modules", name);
  const source = existsSync(packaged) ? packaged : path.resolve(root, path.relative(deep, name));
  if (!existsSync(source)) return { error: "not found" };
  if (source !== packaged) local.push(source);
  return { contents: readFileSync(source, "utf8") };
}

const input = {
  language: "Solidity",
  sources: { [`${deep}/${path.basename(file)}`]: { content: readFileSync(file, "utf8") } },
  settings: {
    evmVersion: "cancun",
    optimizer: { enabled: true },
    outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } },
  },
};
const compile = () => JSON.parse(solc.compile(JSON.stringify(input), { import: read }));

let output = compile();
if (output.errors?.some((error) => /stack too deep/i.test(error.message))) {
  input.settings.viaIR = true; // slower, so only where it is needed
  output = compile();
}
console.log(JSON.stringify({ ...output, local }));
