// Echoes lines, with a goroutine for each connection. The line "sleep" first blocks its goroutine.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"time"
)

func serve(client net.Conn) {
	defer client.Close()
	for lines := bufio.NewScanner(client); lines.Scan(); {
		if lines.Text() == "sleep" {
			time.Sleep(100 * time.Millisecond)
		}
		fmt.Fprintln(client, lines.Text())
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(client)
	}
}
