/* Times one batch of benchmark runs from inside the step, so that no runner's
 * start-up is counted. Usage: stopwatch SCRIPTS SCHEDULE RESULTS PREFIX...
 *
 * A line of SCHEDULE is "BENCHMARK SIDE TIMEOUT-MS PADDING". SCRIPTS holds
 * BENCHMARK.run, BENCHMARK.name, side-SIDE.name and perhaps BENCHMARK.prepare.
 * A line of RESULTS is "WALL-NS CPU-NS PEAK-BYTES INSTRUCTIONS CYCLES
 * OUTPUT-HASH ELAPSED-NS", with 0 for a counter that the machine lacks.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#if defined __linux__ && __has_include(<linux/perf_event.h>)
#define HAVE_COUNTERS
#include <linux/perf_event.h>
#include <sys/syscall.h>
#endif

enum { COUNTERS = 2, MAX_PADDING = 4096, SHOWN_BYTES = 4096, TIMED_OUT = 124 };

struct job {
    unsigned benchmark, side, padding;
    uint64_t timeout_ms;
};

struct sample {
    uint64_t wall, cpu, peak, counts[COUNTERS];
};

static char *scripts, *folder, *stdout_file, *stderr_file, *search_path, *bash, **prefixes;
static volatile pid_t running;
static volatile sig_atomic_t timed_out;

static void die(const char *what) {
    fprintf(stderr, "error: stopwatch: %s: %s\n", what, strerror(errno));
    exit(1);
}

static char *join(const char *first, const char *second, const char *third) {
    char *text;
    if (asprintf(&text, "%s%s%s", first, second, third) < 0) die("out of memory");
    return text;
}

static char *script_of(const struct job *job, const char *ending) {
    char number[16];
    snprintf(number, sizeof number, "/%u.", job->benchmark);
    return join(scripts, number, ending);
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t nanoseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* Counts from the child's exec on, in it and all it starts. User space only,
 * which is what the kernel's default policy allows an ordinary user. */
static int open_counter(int which, pid_t child) {
#ifdef HAVE_COUNTERS
    struct perf_event_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = which == 0 ? PERF_COUNT_HW_INSTRUCTIONS : PERF_COUNT_HW_CPU_CYCLES;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = attr.enable_on_exec = attr.inherit = 1;
    attr.exclude_kernel = attr.exclude_hv = 1;
    return (int)syscall(SYS_perf_event_open, &attr, child, -1, -1, PERF_FLAG_FD_CLOEXEC);
#else
    (void)which, (void)child;
    return -1;
#endif
}

/* A counter that missed part of the run (shared with another user, or on the
 * other kind of core) would be an estimate, so it counts as absent. */
static uint64_t close_counter(int counter) {
    struct { uint64_t value, enabled, running; } reading;
    if (counter < 0) return 0;
    ssize_t length = read(counter, &reading, sizeof reading);
    close(counter);
    int whole = length == (ssize_t)sizeof reading && reading.running >= reading.enabled - reading.enabled / 100;
    return whole ? reading.value : 0;
}

static void on_alarm(int signal) {
    (void)signal;
    timed_out = 1;
    if (running > 0) kill(running, SIGKILL);
}

static void set_alarm(uint64_t milliseconds) {
    struct itimerval timer = {{0, 0}, {(time_t)(milliseconds / 1000), (suseconds_t)(milliseconds % 1000 * 1000)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void redirect(int descriptor, const char *path, int flags) {
    int file = open(path, flags | O_CLOEXEC, 0644);
    if (file < 0 || dup2(file, descriptor) < 0) die(path);
}

static void enter(const struct job *job) {
    /* The size of the environment moves the stack, which can be worth several
     * per cent. Varying it turns that bias into noise. */
    static char padding[MAX_PADDING + 1];
    memset(padding, 'x', job->padding);
    setenv("BUILDER_PADDING", padding, 1);
    setenv("PREFIX", prefixes[job->side], 1);
    setenv("PATH", join(prefixes[job->side], "/bin:", search_path), 1);
    if (chdir(folder) != 0) die(folder);
    redirect(0, "/dev/null", O_RDONLY);
    redirect(1, stdout_file, O_WRONLY | O_CREAT | O_TRUNC);
    redirect(2, stderr_file, O_WRONLY | O_CREAT | O_TRUNC);
}

/* Returns the wait status. The clock starts when the child is ready to exec. */
static int run(const struct job *job, const char *script, struct sample *sample) {
    int ready[2], go[2], counters[COUNTERS], status;
    struct rusage usage;
    char byte;
    if (pipe(ready) != 0 || pipe(go) != 0) die("pipe");
    pid_t child = fork();
    if (child < 0) die("fork");
    if (child == 0) {
        close(ready[0]), close(go[1]);
        enter(job);
        close(ready[1]);
        if (read(go[0], &byte, 1) < 0) die("pipe");
        close(go[0]);
        execl(bash, "bash", "-e", "-o", "pipefail", script, (char *)NULL);
        die(bash);
    }
    close(ready[1]), close(go[0]);
    for (int which = 0; which < COUNTERS; which++) counters[which] = open_counter(which, child);
    if (read(ready[0], &byte, 1) < 0) die("pipe");
    close(ready[0]);

    running = child;
    set_alarm(job->timeout_ms);
    uint64_t start = now();
    close(go[1]);
    while (wait4(child, &status, 0, &usage) < 0)
        if (errno != EINTR) die("wait4");
    sample->wall = now() - start;
    running = 0;
    set_alarm(0);

    sample->cpu = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    sample->peak = (uint64_t)usage.ru_maxrss;
#ifndef __APPLE__
    sample->peak *= 1024;
#endif
    for (int which = 0; which < COUNTERS; which++) sample->counts[which] = close_counter(counters[which]);
    return status;
}

static void show_end(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return;
    if (fseek(file, -SHOWN_BYTES, SEEK_END) != 0) rewind(file);
    for (int byte; (byte = getc(file)) != EOF;) putc(byte, stderr);
    fclose(file);
}

static void run_or_exit(const struct job *job, const char *script, const char *what, struct sample *sample) {
    int status = run(job, script, sample);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return;
    char side[32];
    snprintf(side, sizeof side, "/side-%u.name", job->side);
    show_end(stdout_file);
    show_end(stderr_file);
    fprintf(stderr, "\nerror: %s `", what);
    show_end(script_of(job, "name"));
    fputs("` on `", stderr);
    show_end(join(scripts, side, ""));
    if (timed_out)
        fprintf(stderr, "` timed out after %g s\n", (double)job->timeout_ms / 1000);
    else if (WIFSIGNALED(status))
        fprintf(stderr, "` was ended by signal %d\n", WTERMSIG(status));
    else
        fprintf(stderr, "` failed with exit status %d\n", WEXITSTATUS(status));
    exit(timed_out ? TIMED_OUT : WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* FNV-1a. It only has to tell whether two sides printed the same. */
static uint64_t hash_of(const char *path) {
    static unsigned char block[16384];
    uint64_t hash = 0xcbf29ce484222325;
    int file = open(path, O_RDONLY);
    if (file < 0) die(path);
    for (ssize_t length; (length = read(file, block, sizeof block)) > 0;)
        for (ssize_t at = 0; at < length; at++) hash = (hash ^ block[at]) * 0x100000001b3;
    close(file);
    return hash;
}

static int unlock(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)walk;
    return kind == FTW_D || kind == FTW_DNR ? chmod(path, 0700) : 0;
}

static int erase(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void time_job(const struct job *job, FILE *results) {
    struct sample sample;
    char *prepare = script_of(job, "prepare"), *script = script_of(job, "run");
    uint64_t start = now();
    if (mkdir(folder, 0755) != 0) die(folder);
    if (access(prepare, F_OK) == 0) run_or_exit(job, prepare, "the `prepare` command of benchmark", &sample);
    run_or_exit(job, script, "benchmark", &sample);
    uint64_t output = hash_of(stdout_file);
    if (nftw(folder, unlock, 32, FTW_PHYS) != 0 || nftw(folder, erase, 32, FTW_PHYS | FTW_DEPTH) != 0)
        die("cannot empty the benchmark's folder; does it leave a process running?");
    fprintf(results, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", sample.wall,
            sample.cpu, sample.peak, sample.counts[0], sample.counts[1], output, now() - start);
    fflush(results);
    free(prepare), free(script);
}

/* Found once, so that a side that installs its own bash does not time with it. */
static char *find_bash(void) {
    for (char *entry = strtok(strdup(search_path), ":"); entry; entry = strtok(NULL, ":")) {
        char *path = join(entry, "/bash", "");
        if (access(path, X_OK) == 0) return path;
    }
    die("bash is not on the PATH");
    return NULL;
}

int main(int argc, char **argv) {
    errno = EINVAL;
    if (argc < 5 || !getenv("PATH")) die("usage: stopwatch SCRIPTS SCHEDULE RESULTS PREFIX...");
    char *here = getcwd(NULL, 0);
    if (!here) die("getcwd");
    scripts = argv[1], prefixes = argv + 4, search_path = strdup(getenv("PATH"));
    folder = join(here, "/run", ""), stdout_file = join(here, "/stdout", ""), stderr_file = join(here, "/stderr", "");
    bash = find_bash();

    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = on_alarm;
    sigaction(SIGALRM, &action, NULL);

    FILE *schedule = fopen(argv[2], "re"), *results = fopen(argv[3], "we");
    if (!schedule || !results) die(schedule ? argv[3] : argv[2]);
    /* A child that exits before its exec would otherwise move our place in the file. */
    setvbuf(schedule, NULL, _IONBF, 0);
    struct job job;
    while (fscanf(schedule, "%u %u %" SCNu64 " %u", &job.benchmark, &job.side, &job.timeout_ms, &job.padding) == 4) {
        errno = EINVAL;
        if (job.side >= (unsigned)argc - 4 || job.padding > MAX_PADDING) die(argv[2]);
        time_job(&job, results);
    }
    if (ferror(results) || fclose(results) != 0) die(argv[3]);
    return 0;
}
