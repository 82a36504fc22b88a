// Serves a handler, prints its URL, and plays the story for each line "VARIANT URL" of standard input.
import { createServer } from 'node:http';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export const [loops, fumbles] = process.argv.slice(2).map(Number);

export async function stage(handler, play) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  console.log(`http://127.0.0.1:${server.address().port}`);
  for await (const line of createInterface({ input: process.stdin })) {
    await play(...line.split(' '));
    console.log('done');
  }
  process.exit();
}
