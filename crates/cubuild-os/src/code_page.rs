//! The text that compilers and linkers print.

/// Decodes it by the console's code page. Without a console, that is the system's ANSI code page.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(crate) fn decode(bytes: &[u8]) -> String {
    use windows_sys::Win32::Globalization::MultiByteToWideChar;
    use windows_sys::Win32::System::Console::GetConsoleOutputCP;

    // No code page makes more units of UTF-16 than it has bytes.
    let mut wide = vec![0; bytes.len()];
    let size = i32::try_from(bytes.len()).unwrap_or(i32::MAX);
    // SAFETY: both buffers have at least `size` elements.
    let count = unsafe {
        MultiByteToWideChar(GetConsoleOutputCP(), 0, bytes.as_ptr(), size, wide.as_mut_ptr(), size)
    };
    String::from_utf16_lossy(&wide[..count as usize])
}

/// Decodes it as UTF-8.
#[cfg(not(windows))]
pub(crate) fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
