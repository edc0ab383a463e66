"""Serves the requests of stalls.py on Twisted."""

from twisted.internet import protocol, reactor
from twisted.protocols.basic import LineReceiver

import stalls


class Requests(LineReceiver):
    delimiter = b"\n"

    def lineReceived(self, line):
        self.transport.write(stalls.perform(line))


listener = reactor.listenTCP(0, protocol.Factory.forProtocol(Requests), interface="127.0.0.1")
reactor.callWhenRunning(stalls.announce, listener.getHost().port)
reactor.run()
