package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/agentvitals/agentvitals/internal/atomicfile"
	"github.com/agentvitals/agentvitals/internal/backup"
	"github.com/agentvitals/agentvitals/internal/client"
)

type backupCommand struct {
	File string `arg:"" help:"The tar archive to write."`
	serverFlags
}

func (*backupCommand) Help() string {
	return `The service keeps running. The archive holds the hash key, so keep it private. It needs the admin scope.

Examples:

  agentvitals backup monday.tar`
}

func (cmd *backupCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	if err := mayReplace(cmd.File); err != nil {
		return err
	}
	reply, err := remote.Patient().Do(ctx, client.Request{Method: http.MethodGet, Path: "/v1/backup"})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := client.Failure(reply); err != nil {
		return err
	}
	receive := func(file io.Writer) error { return backup.Verify(io.TeeReader(reply.Body, file)) }
	if err := atomicfile.Write(cmd.File, receive); err != nil {
		return fmt.Errorf("receiving the backup: %w", err)
	}
	_, err = fmt.Fprintln(c.stdout, "Wrote", cmd.File)
	return err
}

// mayReplace lets a backup replace an earlier one, and no other file.
func mayReplace(name string) error {
	existing, err := os.Open(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer existing.Close()
	if info, err := existing.Stat(); err != nil || (info.Size() > 0 && backup.Verify(existing) != nil) {
		return fmt.Errorf("%s exists and is not a whole backup; remove it, or choose another name", name)
	}
	return nil
}

type restoreCommand struct {
	File   string      `arg:"" help:"An archive that backup wrote."`
	Engine engineFlags `embed:""`
}

func (*restoreCommand) Help() string {
	return `Examples:

  agentvitals restore monday.tar --data-dir restored
  agentvitals serve --data-dir restored`
}

func (cmd *restoreCommand) Run(ctx context.Context, c *console) error {
	archive, err := os.Open(cmd.File)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := backup.Restore(ctx, archive, cmd.Engine.options(c.log())); err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.stdout, "Restored into", cmd.Engine.DataDir)
	return err
}
