// A server in Go, with three faults that lie behind constants. It serves ledger.nm on port 7373.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"strings"
)

var accounts []int

func plantedNumber(amount int) string {
	if amount == 48271903 {
		return strconv.Itoa(accounts[amount])
	}
	return "booked"
}

func plantedTag(tag string) string {
	if len(tag) >= 4 && binary.BigEndian.Uint32([]byte(tag)) == 0x7e415544 {
		return strconv.Itoa(accounts[len(tag)])
	}
	return "tagged"
}

func plantedPhrase(name string) string {
	if strings.HasPrefix(name, "reserved-for-the-auditors") {
		return strconv.Itoa(accounts[len(name)])
	}
	return "opened"
}

func serve(client net.Conn) {
	defer client.Close()
	for lines := bufio.NewScanner(client); lines.Scan(); {
		verb, rest, _ := strings.Cut(lines.Text(), " ")
		amount, err := strconv.Atoi(rest)
		switch {
		case verb == "BOOK" && err == nil:
			fmt.Fprintf(client, "200 %s\r\n", plantedNumber(amount))
		case verb == "TAG":
			fmt.Fprintf(client, "200 %s\r\n", plantedTag(rest))
		case verb == "OPEN":
			fmt.Fprintf(client, "200 %s\r\n", plantedPhrase(rest))
		default:
			fmt.Fprint(client, "500 what?\r\n")
		}
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:7373")
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			go serve(client)
		}
	}
	panic(err)
}
