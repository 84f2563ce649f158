# Arithmetic and the C library's functions.
BEGIN {
    x = 1; vy = 1; dt = 0.001
    for (i = 0; i < scale * 300000; i++) {
        r = sqrt(x * x + y * y)
        vx -= dt * x / (r * r * r); vy -= dt * y / (r * r * r)
        x += dt * vx; y += dt * vy
        sum += sin(x) * exp(-r) + log(1 + r)
    }
    printf "%.3f %.3f %.0f\n", x, y, sum
}
