/* A loop that calls a one-line function and stores the result. A debugger sets `count`. */
volatile long long count;
int early, stored, beside;
int many[100][4];

int step(int x) { return x * 3 + 1; }
void unreached(void) {}
void ready(void) {}
void done(void) {}

int main(void) {
    int local_stored = 0, local_beside = 0;
    ready();
    stored = 1;
    early = 1;
    for (int left = count; left > 0; left--) {
        stored = local_stored = step(left);
        if (left < 0) unreached();
    }
    done();
    return local_stored & local_beside;
}
