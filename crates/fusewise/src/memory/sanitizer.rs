//! Tells AddressSanitizer which bytes of the pool's mappings belong to a buffer. In other builds it does nothing.

#[cfg(feature = "address-sanitizer")]
unsafe extern "C" {
    safe fn __asan_poison_memory_region(address: usize, bytes: usize);
    safe fn __asan_unpoison_memory_region(address: usize, bytes: usize);
}

/// Makes any access to these bytes an error, or allows it again.
#[cfg_attr(not(feature = "address-sanitizer"), allow(unused_variables))]
pub(super) fn forbid(address: usize, bytes: usize, is_forbidden: bool) {
    #[cfg(feature = "address-sanitizer")]
    match is_forbidden {
        true => __asan_poison_memory_region(address, bytes),
        false => __asan_unpoison_memory_region(address, bytes),
    }
}
