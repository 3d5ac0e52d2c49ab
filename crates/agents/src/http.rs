//! HTTP clients that go through a client's own proxy.

use std::{error::Error as _, time::Duration};

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url};
use tieline_config::Environment;
use tieline_protocol::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Nothing that is meant for this machine leaves it through a proxy.
pub fn builder(environment: &Environment, url: &Url) -> Result<ClientBuilder, Error> {
    // The hub's own proxy variables are those of whichever client started it.
    let builder = Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
    let variable = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_uppercase()));
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let Some(proxy) = proxy.filter(|_| !is_loopback(url)) else { return Ok(builder) };
    let proxy = Proxy::all(proxy).map_err(|_| Error::invalid("a proxy variable holds no URL; correct it"))?;
    Ok(builder.proxy(proxy.no_proxy(variable("no_proxy").and_then(NoProxy::from_string))))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

pub async fn build(builder: ClientBuilder) -> Result<Client, Error> {
    // This reads the system's certificates.
    tokio::task::spawn_blocking(|| builder.build()).await.map_err(Error::failed)?.map_err(Error::failed)
}

/// The innermost reason, which unlike the error itself does not quote the URL.
pub fn cause(error: &reqwest::Error) -> String {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    cause.map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
