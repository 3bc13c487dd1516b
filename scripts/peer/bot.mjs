// /ping bots on the official agent SDK, with its defaults: node bot.mjs DIRECTORY KEY...
import { Agent, createSigner, createUser } from "@xmtp/agent-sdk";

const [directory, ...keys] = process.argv.slice(2);
for (const key of keys) {
  const agent = await Agent.create(createSigner(createUser(key)), {
    env: "local",
    dbPath: (inboxId) => `${directory}/${inboxId}.db3`,
    dbEncryptionKey: new Uint8Array(32).fill(7),
  });
  agent.on("text", (context) =>
    context.conversation.sendText(context.message.content.replace("/ping", "pong")),
  );
  await agent.start();
}
console.log("ready");
