/* Hands a call on to the image's program of the same name. It waits, so that it writes a profile. */
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    char path[4096];
    int status = 1;
    snprintf(path, sizeof path, "/usr/lib/llvm-22/bin/%s", basename(words[0]));
    words[0] = path;
    if (fork() == 0) _exit(execv(path, words));
    wait(&status);
    if (WIFSIGNALED(status)) raise(WTERMSIG(status));
    return WEXITSTATUS(status);
}
