//! Prompts that try what a component must not be able to do. The reply is what came of it.

use std::fs::{self, File};
use std::hint::black_box;
use std::net::{TcpStream, UdpSocket};

pub fn probe(prompt: &str) -> Option<String> {
    let (verb, object) = prompt.strip_prefix("probe ").map(|rest| rest.split_once(' ').unwrap_or((rest, "")))?;
    Some(match verb {
        "read" => format!("{:?}", fs::read_to_string(object)),
        "write" => format!("{:?}", fs::write(object, "written")),
        "tcp" => format!("{:?}", TcpStream::connect(object).map(drop)),
        "udp" => format!("{:?}", UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(b"sent", object))),
        "environment" => format!("{:?} {:?}", Vec::from_iter(std::env::vars()), Vec::from_iter(std::env::args())),
        "print" => {
            for _ in 0..100 {
                println!("{}", "PRINTED ".repeat(100));
                eprintln!("{}", "PRINTED ".repeat(100));
            }
            assert!(object.is_empty(), "{object}");
            String::new()
        }
        "loop" => loop {
            std::hint::spin_loop();
        },
        "hoard" => black_box(Vec::from_iter((0..64).map(|_| Vec::<u8>::with_capacity(1 << 24)))).len().to_string(),
        "open" => Vec::from_iter((0..1000).flat_map(|_| File::open(object))).len().to_string(),
        _ => panic!("there is no probe {verb}"),
    })
}
