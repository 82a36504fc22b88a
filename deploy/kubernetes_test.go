package deploy_test

import (
	"flag"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/config"
)

var kubernetes = flag.Bool("kubernetes", false, "have a real kube-apiserver check the manifests")

// startAPIServer runs one on loopback, and returns a kubectl that knows no other cluster.
func startAPIServer(t *testing.T) (kubectl func(args ...string) (string, error)) {
	dir, address := t.TempDir(), needs.FreeAddress(t)
	etcd, peer := "http://"+needs.FreeAddress(t), "http://"+needs.FreeAddress(t)
	file := func(name string) string { return filepath.Join(dir, name) }
	needs.Certificate(t, dir)
	write(t, file("tokens.csv"), "only-for-tests,admin,1,system:masters\n")
	write(t, file("kubeconfig"), "")
	_, port, _ := net.SplitHostPort(address)
	for _, args := range [][]string{
		{
			"etcd", "--data-dir", file("etcd"), "--unsafe-no-fsync", "--listen-client-urls", etcd,
			"--advertise-client-urls", etcd, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--initial-cluster", "default=" + peer,
		},
		{
			"kube-apiserver", "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--secure-port", port,
			"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
			"--tls-cert-file", file("cert.pem"), "--tls-private-key-file", file("key.pem"),
			"--token-auth-file", file("tokens.csv"), "--service-cluster-ip-range", "192.0.2.0/24",
			"--service-account-issuer", "https://" + address, "--service-account-key-file", file("cert.pem"),
			"--service-account-signing-key-file", file("key.pem"),
		},
	} {
		cmd := exec.CommandContext(t.Context(), needs.Program(t, args[0]), args[1:]...)
		cmd.Stderr = t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	}
	program := needs.Program(t, "kubectl")
	kubectl = func(args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), program, append([]string{
			"--kubeconfig", file("kubeconfig"), "--cache-dir", file("cache"), "--server", "https://" + address,
			"--certificate-authority", file("cert.pem"), "--token", "only-for-tests", "--warnings-as-errors",
		}, args...)...).CombinedOutput()
		return string(out), err
	}
	needs.Eventually(t, "the API server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	needs.Eventually(t, "the API server is ready", func() bool {
		_, err := kubectl("get", "--raw", "/readyz")
		return err == nil
	})
	return kubectl
}

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	if _, err := config.Load("kubernetes/base/agentvitals.yml", config.Offline); err != nil {
		t.Error(err)
	}
	if !*kubernetes {
		t.Skip("the rest needs etcd, kube-apiserver and kubectl; run it with -kubernetes")
	}
	kubectl := startAPIServer(t)
	must := func(args ...string) string {
		t.Helper()
		out, err := kubectl(args...)
		if err != nil {
			t.Fatalf("kubectl %v: %v\n%s", args, err, out)
		}
		return out
	}
	must("create", "namespace", "agentvitals")
	must("label", "namespace", "agentvitals", "pod-security.kubernetes.io/warn=restricted")
	if out, err := kubectl("-n", "agentvitals", "create", "deployment", "as-root", "--image", "x"); err == nil {
		t.Fatalf("a pod that may run as root passes too: %s", out)
	}
	for setUp, want := range map[string]string{"single": "1 50Gi", "several": "3 4Gi"} {
		must("apply", "--validate=strict", "-k", "kubernetes/"+setUp)
		got := must("-n", "agentvitals", "get", "statefulset", "agentvitals", "-o", "jsonpath={.spec.replicas} "+
			"{.spec.volumeClaimTemplates[0].spec.resources.requests.storage} "+
			"{.spec.template.spec.volumes[0].configMap.name}")
		configMap, ok := strings.CutPrefix(got, want+" ")
		if !ok {
			t.Errorf("%s has %s, want %s", setUp, got, want)
		}
		must("-n", "agentvitals", "get", "configmap", configMap)
		must("delete", "-k", "kubernetes/"+setUp)
	}
}
