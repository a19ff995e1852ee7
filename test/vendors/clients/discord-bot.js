// A bot as its author would write it. It signs in at the gateway, and prints the session's first event.
import { REST } from "@discordjs/rest";
import { WebSocketManager, WebSocketShardEvents } from "@discordjs/ws";

const token = process.env.DISCORD_TOKEN;
const manager = new WebSocketManager({ token, intents: 0, rest: new REST({ makeRequest: fetch }).setToken(token) });
manager.on(WebSocketShardEvents.Ready, (ready) => process.stdout.write(JSON.stringify(ready), () => process.exit()));
await manager.connect();
