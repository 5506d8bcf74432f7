use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
};

/// A TCP port for a child that must find it free again after a restart.
///
/// It lies below the range from which the system gives ports to outgoing connections. Other runs keep off it because
/// the UDP port of the same number is held.
pub struct Port {
    pub address: SocketAddr,
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> io::Result<Self> {
        let attempt = |_| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(20_000..32_000)));
            let claim = UdpSocket::bind(address)?;
            TcpListener::bind(address).map(|_| Self { address, _claim: claim })
        };
        (0..100).map(attempt).find(Result::is_ok).unwrap_or_else(|| attempt(100))
    }
}
