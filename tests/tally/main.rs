#[cfg(not(from_the_project))]
compile_error!("the project's rustflags were dropped");

extern "C" {
    fn weigh(sum: u32, byte: u8) -> u32;
}

#[inline(never)]
fn tally(text: &[u8], mut sum: u32) -> u32 {
    for &byte in text {
        sum = match byte {
            b' ' | b'\n' => sum.rotate_left(5),
            b'A'..=b'Z' => sum.wrapping_mul(31) % 1_000_003 + u32::from(byte),
            _ => unsafe { weigh(sum, byte) },
        };
    }
    sum
}

fn main() {
    let text = std::env::args().nth(1).and_then(|file| std::fs::read(file).ok());
    let text = text.unwrap_or_default();
    println!("{}", (0..20_000).fold(0, |sum, _| tally(&text, sum)));
}
