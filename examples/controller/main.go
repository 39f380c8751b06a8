// Command controller runs PodMigrationJobs in a Kubernetes cluster.
// See docs/controller.md for how to deploy it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/podmove/podmove/examples/controller/internal/controller"
)

var (
	configFile     = flag.String("config", "", "a MigrationControllerArgs `file`, in YAML or JSON")
	leaderElect    = flag.Bool("leader-elect", true, "work only while holding the Lease; without it, never run two")
	leaseNamespace = flag.String("lease-namespace", "podmove", "the `namespace` of the Lease")
	leaseDuration  = flag.Duration("lease-duration", 15*time.Second, "how long a leader that dies keeps the Lease")
	metricsAddress = flag.String("metrics-address", "127.0.0.1:8080", "the `address` of /metrics, or 0 for none")
	healthAddress  = flag.String("health-address", "127.0.0.1:8081", "the `address` of /healthz and /readyz, or 0 for none")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: a configuration file goes after --config", flag.Arg(0))
	}
	if *leaseDuration < time.Second {
		return errors.New("--lease-duration must be at least 1s")
	}
	cfg, err := loadConfig(*configFile)
	if err != nil {
		return err
	}
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	cluster, err := config.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Cache:                   controller.CacheOptions(),
		Metrics:                 metrics.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:  *healthAddress,
		LeaderElection:          *leaderElect,
		LeaderElectionID:        controller.Name,
		LeaderElectionNamespace: *leaseNamespace,
		LeaseDuration:           leaseDuration,
		RenewDeadline:           new(*leaseDuration * 2 / 3),
		RetryPeriod:             new(*leaseDuration * 2 / 15),
		// Safe because the process ends as soon as the manager does.
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	if err := errors.Join(controller.Add(mgr, *cfg), mgr.AddHealthzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}
