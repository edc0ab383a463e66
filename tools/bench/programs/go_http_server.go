// The pages of tests/servers/common/pages.h, on net/http.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"syscall"
	"time"
)

func handle(reply http.ResponseWriter, request *http.Request) {
	var ms time.Duration
	if n, _ := fmt.Sscanf(request.URL.Path, "/compute/%d", &ms); n == 1 {
		for end := time.Now().Add(ms * time.Millisecond); time.Now().Before(end); {
		}
	} else if n, _ := fmt.Sscanf(request.URL.Path, "/sleep/%d", &ms); n == 1 {
		// time.Sleep would only park the goroutine. This blocks its thread.
		left := syscall.NsecToTimespec(int64(ms * time.Millisecond))
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		}
	}
	fmt.Fprintln(reply, syscall.Gettid())
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(http.Serve(listener, http.HandlerFunc(handle)))
}
