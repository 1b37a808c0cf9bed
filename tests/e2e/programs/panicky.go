// A line server that panics at "ASK panic", and recovers from the same at "ASK log".
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"runtime/debug"
)

func answer(line string) {
	var nowhere *int
	if line == "ASK log" {
		defer func() { fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", recover(), debug.Stack()) }()
	}
	if line == "ASK panic" || line == "ASK log" {
		*nowhere = 1 // the fault
	}
}

func converse(client net.Conn) {
	defer client.Close()
	fmt.Fprint(client, "220 hello\r\n")
	for lines := bufio.NewScanner(client); lines.Scan(); {
		answer(lines.Text())
		fmt.Fprint(client, "200 done\r\n")
	}
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:4000")
	for {
		client, _ := listener.Accept()
		go converse(client)
	}
}
