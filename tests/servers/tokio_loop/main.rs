//! Four tokio workers. The line "compute MS" computes, and any other does nothing. The reply to
//! each is the id of the thread that served it.

use std::io;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

extern "C" {
    fn gettid() -> i32;
}

#[inline(never)]
fn compute_hash(length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {}
}

async fn serve(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (reader, mut writer) = stream.split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        if let Some(ms) = line.strip_prefix("compute ").and_then(|ms| ms.parse().ok()) {
            compute_hash(Duration::from_millis(ms));
        }
        let reply = format!("{}\n", unsafe { gettid() });
        writer.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

async fn listen() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?.port());
    loop {
        tokio::spawn(serve(listener.accept().await?.0));
    }
}

fn main() -> io::Result<()> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(4)
        .enable_io()
        .build()?
        .block_on(listen())
}
