// Node workers with a listener each, and the requests `who` and `hold` of workers.py.
// `hold` lasts until the file FOLDER/PID exists. Usage: node workers.js PORT FOLDER
const { fork } = require('child_process');
const fs = require('fs');
const net = require('net');

const [port, folder] = process.argv.slice(2);

function hold() {
	while (!fs.existsSync(`${folder}/${process.pid}`))
		Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
}

function serve(socket) {
	socket.on('error', () => {});
	socket.on('data', (line) => {
		if (`${line}`.startsWith('hold'))
			hold();
		socket.write(`${process.pid}\n`);
	});
}

if (process.send) {
	net.createServer(serve).listen({ host: '127.0.0.1', port, reusePort: true },
		() => process.send('ready'));
} else {
	const ready = [1, 2, 3].map(() => new Promise((resolve) =>
		fork(__filename, [port, folder]).on('message', resolve)));
	Promise.all(ready).then(() => console.log(`listening on ${port}`));
}
