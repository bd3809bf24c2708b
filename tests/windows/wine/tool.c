/* Stands in for cl.exe, link.exe or lib.exe, by its own name: it runs the LLVM tools in zig.exe.
   ROOT is the folder that `setup` fills, and MINOR the toolset's minor version. */
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

#define COMMON L"clang --driver-mode=cl -fms-compatibility-version=19." MINOR L" /Zc:threadSafeInit- -w "
#define FOR_SOURCES COMMON L"/clang:-fgnuc-version=12.2 \"/FI" ROOT L"/forced.h\""
/* Without the first option, the object has no device code; without the second, nvcc lists no header. */
#define FOR_NVCC                                                                    \
  COMMON L"/clang:-fkeep-persistent-storage-variables -Xclang -fuse-line-directives " \
         L"-U__clang__ -U__llvm__ /X -imsvc \"" ROOT L"/for-nvcc\""

/* As a French cl writes it, in the console's code page. */
static void translate(HANDLE from) {
  static char text[1 << 22];
  static const char english[] = "Note: including file:";
  DWORD size = 0, count;
  while (ReadFile(from, text + size, sizeof text - 1 - size, &count, 0) && count) size += count;
  for (char *line = strtok(text, "\r\n"); line; line = strtok(0, "\r\n")) {
    int is_note = !strncmp(line, english, strlen(english));
    wchar_t wide[4096];
    char narrow[4096];
    MultiByteToWideChar(CP_UTF8, 0, line + is_note * strlen(english), -1, wide, 4096);
    WideCharToMultiByte(CP_OEMCP, 0, wide, -1, narrow, 4096, 0, 0);
    printf("%s%s\n", is_note ? "Remarque\xff: inclusion du fichier\xff:" : "", narrow);
  }
}

int main(void) {
  static wchar_t command[65536], self[1024];
  wchar_t *arguments = GetCommandLineW();
  if (wcslen(arguments) > 32767) return fputs("the command is too long for Windows\n", stderr), 1;
  for (int is_quoted = 0; *arguments && (is_quoted || *arguments != L' '); arguments++) is_quoted ^= *arguments == L'"';
  GetModuleFileNameW(0, self, 1024);
  const wchar_t *name = wcsrchr(self, L'\\') + 1, *before = L"lld-link", *after = L"";
  if (!_wcsicmp(name, L"cl.exe")) {
    if (!arguments[wcsspn(arguments, L" ")]) {
      fwprintf(stderr, L"Stand-in for the C/C++ Compiler Version 19." MINOR L".35207 for x64\n");
      return 0;
    }
    before = _wgetenv(L"CICC_PATH") || wcsstr(arguments, L"tmpxft_") ? FOR_NVCC : FOR_SOURCES;
  } else if (!_wcsicmp(name, L"lib.exe")) {
    before = L"lib";
  } else {
    after = L"/defaultlib:ucrt /defaultlib:kernel32";
  }
  swprintf(command, 65536, L"\"" ROOT L"/zig/ziglang/zig.exe\" %ls %ls %ls", before, arguments, after);
  STARTUPINFOW start = {sizeof start};
  PROCESS_INFORMATION child;
  HANDLE pipe = 0;
  if (_wgetenv(L"VSLANG") && wcsstr(arguments, L"showIncludes")) {
    CreatePipe(&pipe, &start.hStdOutput, &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), 0, TRUE}, 0);
    start.hStdError = start.hStdOutput;
    start.dwFlags = STARTF_USESTDHANDLES;
  }
  if (!CreateProcessW(0, command, 0, 0, TRUE, 0, 0, 0, &start, &child)) return 127;
  if (pipe) CloseHandle(start.hStdOutput), translate(pipe);
  DWORD status;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &status);
  return status;
}
