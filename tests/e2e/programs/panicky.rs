// A line server that panics at "ASK panic". With the argument "thread", each client has one.
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

#[inline(never)]
fn answer(line: &[u8]) -> u8 {
    if line.starts_with(b"ASK log") {
        eprintln!("a trace:\n{}", std::backtrace::Backtrace::force_capture());
    }
    let wanted = if line.starts_with(b"ASK panic") { 99 } else { 0 };
    vec![0u8; 7][wanted] // the fault
}

fn converse(mut client: TcpStream) {
    let _ = client.write_all(b"220 hello\r\n");
    for line in BufReader::new(&client).split(b'\n').map_while(Result::ok) {
        let _ = (&client).write_all(format!("20{} done\r\n", answer(&line)).as_bytes());
    }
}

fn main() {
    for client in TcpListener::bind("127.0.0.1:4000").unwrap().incoming().flatten() {
        if std::env::args().any(|word| word == "thread") {
            std::thread::spawn(|| converse(client));
        } else {
            converse(client);
        }
    }
}
