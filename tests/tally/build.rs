fn main() {
    let own = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    // Spelled backwards, so that this text is not what is found.
    let counters: Vec<u8> = b"stnc_frp_mvll__".iter().rev().copied().collect();
    let counters = std::hint::black_box(counters);
    assert!(
        !own.windows(counters.len()).any(|bytes| bytes == counters),
        "the build script is instrumented"
    );
    cc::Build::new().file("src/weigh.c").compile("weigh");
}
