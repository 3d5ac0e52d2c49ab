use testkit::fan_out::{Way, cost};

const LEGS: usize = 3;

#[tokio::test]
async fn every_way_brings_back_each_leg_and_direct_dispatch_asks_the_least_of_claude() {
    let (native, forwarders) = (cost(Way::Native, LEGS).await, cost(Way::Forwarders, LEGS).await);
    let direct = cost(Way::Direct, LEGS).await;
    let figures = format!("requests and KB a leg: {native:?} native, {forwarders:?} forwarders, {direct:?} direct");
    assert!(direct[0] < forwarders[0] && forwarders[0] < native[0] && direct[1] < native[1], "{figures}");
}
