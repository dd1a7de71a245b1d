// Stands in for cl.exe, lib.exe and link.exe, which cannot be installed here. It goes by its own name.
//
// It reads response files, lists headers and prints as Microsoft documents it, but compiles nothing.
// Its programs name cudart64_13.dll. A line of a source may be `#include "PATH"`, `#error TEXT` or `#sleep`. A program is a copy of this.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

enum { MOST = 1 << 16, LINE = 8192 };

static wchar_t *args[MOST];
static int count;

static void print(const wchar_t *text) {
  char bytes[8 * LINE];
  WideCharToMultiByte(GetConsoleOutputCP(), 0, text, -1, bytes, sizeof bytes, NULL, NULL);
  puts(bytes);
  fflush(stdout);
}

static FILE *open_or_fail(const wchar_t *path, const wchar_t *mode) {
  FILE *file = _wfopen(path, mode);
  if (file) return file;
  print(L"fatal error: cannot open this file:");
  print(path);
  exit(2);
}

static int read_line(FILE *file, UINT code_page, wchar_t *line) {
  char bytes[LINE];
  if (!fgets(bytes, sizeof bytes, file)) return 0;
  bytes[strcspn(bytes, "\r\n")] = 0;
  return MultiByteToWideChar(code_page, 0, bytes, -1, line, LINE);
}

// A response file is in the system's code page, unless it starts with a byte order mark.
static void read_response_file(const wchar_t *path) {
  FILE *file = open_or_fail(path, L"rb");
  char start[3] = {0};
  const int has_mark = fread(start, 1, 3, file) == 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0;
  if (!has_mark) rewind(file);
  for (wchar_t line[LINE]; read_line(file, has_mark ? CP_UTF8 : CP_ACP, line);) {
    // The first word of a command line has rules of its own.
    wchar_t command[LINE + 2] = L"x ";
    int word_count = 0;
    wchar_t **words = CommandLineToArgvW(wcscat(command, line), &word_count);
    for (int i = 1; i < word_count; i++) args[count++] = words[i];
  }
  fclose(file);
}

// What follows the option in its own argument, or else the next argument.
static const wchar_t *value_of(const wchar_t *option) {
  const size_t length = wcslen(option);
  for (int i = 0; i < count; i++) {
    if (_wcsnicmp(args[i], option, length) == 0) return args[i][length] ? args[i] + length : args[i + 1];
  }
  return NULL;
}

static int compile(const wchar_t *source) {
  const wchar_t *name = wcsrchr(source, L'/') + 1, *list = value_of(L"/sourceDependencies");
  FILE *text = open_or_fail(source, L"rb"), *json = open_or_fail(list ? list : L"nul", L"w, ccs=UTF-8");
  FILE *object = open_or_fail(value_of(L"/Fo"), L"wb");
  const wchar_t *separator = L"";
  print(name);
  fputws(name, object);
  // The mode has written a byte order mark, which cl does not.
  rewind(json);
  fputws(L"{\"Version\": \"1.2\", \"Data\": {\"Includes\": [", json);
  for (wchar_t line[LINE], path[LINE], note[2 * LINE]; read_line(text, CP_UTF8, line);) {
    fputws(line, object);
    if (wcscmp(line, L"#sleep") == 0) print(L"asleep"), Sleep(600000);
    if (wcsncmp(line, L"#error", 6) == 0) return print(line), 2;
    if (wcsncmp(line, L"#include \"", 10) != 0) continue;
    _snwprintf(path, LINE, L"%.*ls%ls", (int)(name - source), source, wcstok(line + 9, L"\""));
    _snwprintf(note, 2 * LINE, L"Note: including file: %ls", path);
    if (!list) print(note);
    CharLowerW(path);
    fwprintf(json, L"%ls\"%ls\"", separator, path);
    separator = L", ";
  }
  fputws(L"]}}", json);
  return 0;
}

// It has no macros, and reads none of CUDA's headers.
static void preprocess(const wchar_t *source) {
  FILE *text = open_or_fail(source, L"rb");
  const int dir_length = (int)(wcsrchr(source, L'\\') + 1 - source);
  wchar_t escaped[LINE] = L"", *end = escaped;
  for (const wchar_t *letter = source; *letter; *end++ = *letter++) {
    if (*letter == L'\\') *end++ = L'\\';
  }
  for (wchar_t line[LINE], other[LINE]; read_line(text, CP_UTF8, line);) {
    _snwprintf(other, LINE, L"#line 1 \"%ls\"", escaped);
    print(other);
    if (wcsncmp(line, L"#include \"", 10) == 0) {
      _snwprintf(other, LINE, L"%.*ls%ls", dir_length, source, wcstok(line + 9, L"\""));
      preprocess(other);
    } else {
      print(line);
    }
  }
}

static int write_copy(const wchar_t *from, const wchar_t *to) {
  // One more byte gives the copy a time of its own.
  FILE *copy = CopyFileW(from, to, FALSE) ? _wfopen(to, L"ab") : NULL;
  return copy && fputc(0, copy) == 0 && fclose(copy) == 0;
}

static int link_or_archive(const wchar_t *self) {
  for (int i = 0; i < count; i++) {
    if (args[i][0] != L'/' && wcsstr(args[i], L".obj")) fclose(open_or_fail(args[i], L"rb"));
  }
  const wchar_t *import_library = value_of(L"/implib:");
  return !write_copy(self, value_of(L"/out:")) || (import_library && !write_copy(self, import_library));
}

int wmain(int argc, wchar_t **argv) {
  wchar_t self[LINE];
  GetModuleFileNameW(NULL, self, LINE);
  const wchar_t *name = wcsrchr(self, L'\\') + 1;
  for (int i = 1; i < argc; i++) {
    if (argv[i][0] == L'@') {
      read_response_file(argv[i] + 1);
    } else {
      args[count++] = argv[i];
    }
  }
  if (_wcsicmp(name, L"link.exe") == 0 || _wcsicmp(name, L"lib.exe") == 0) return link_or_archive(self);
  if (_wcsicmp(name, L"cl.exe") != 0) return puts("cudart64_13.dll"), print(_wgetenv(L"PATH")), 40 + count;
  const wchar_t *source = value_of(L"/TP") ? value_of(L"/TP") : value_of(L"/TC");
  if (source && value_of(L"/Fo")) return compile(source);
  for (int i = 0; i < count && value_of(L"-E"); i++) {
    const wchar_t *extension = wcsrchr(args[i], L'.');
    if (extension && wcscmp(extension, L".cu") == 0) return preprocess(args[i]), 0;
  }
  print(L"Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35207 for x64");
  // nvcc learns of the compiler by having it preprocess a list of questions.
  if (value_of(L"-E")) {
    puts("__NV_CPLUSPLUS 199711L\n__NV_X86_64__\n__NV_MSC_VER 1944\n__NV_MSVC_LANG 201402L");
  }
  return 0;
}
