// Answers every HTTP request at once.
const server = require('http').createServer((request, response) => response.end('ok'));
server.listen(0, '127.0.0.1', () => console.log(`listening on ${server.address().port}`));
