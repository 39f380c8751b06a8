// Command freeports prints three loopback ports that nothing listens on, for the
// control plane of the end-to-end tests.
package main

import (
	"fmt"
	"log"
	"net"
)

func main() {
	var ports [3]int
	for i := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0") // open until the exit, so that the three differ
		if err != nil {
			log.Fatal(err)
		}
		ports[i] = l.Addr().(*net.TCPAddr).Port
	}
	fmt.Println(ports[0], ports[1], ports[2])
}
