//! Rust's own start reads /proc and maps a stack for its message on overflow, which is a twelfth of a check.
//! With glibc, nothing else needs it.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

#[global_allocator]
static ALLOCATOR: sfit::cli::Recycler = sfit::cli::Recycler;

fn main() {
    // `exit` flushes stdout, and 101 is what Rust gives for a panic.
    std::process::exit(std::panic::catch_unwind(sfit::cli::main).map_or(101, Into::into))
}

#[cfg(all(target_env = "gnu", not(test)))]
#[expect(unsafe_code, reason = "nothing else is exported under this name")]
#[unsafe(export_name = "main")]
extern "C" fn start() -> std::ffi::c_int {
    main();
    0
}
